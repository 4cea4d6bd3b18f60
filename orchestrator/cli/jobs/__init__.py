"""Running a sweep as a Ray job, and bringing its results back through the Jobs address alone."""
