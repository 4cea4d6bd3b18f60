# `make docs` builds the manual. Any warning, such as a broken link or anchor, fails the build.
site_name: tuning-orchestrator
site_description: Hyperparameter tuning for scikit-learn-style models, on Ray Tune
site_dir: build/site
strict: true
use_directory_urls: false  # So that the site also opens from the disk. Only its search needs a server.

nav:
  - Home: index.md
  - tutorial.md
  - Guides:
      - search.md
      - spaces.md
      - diagnostics.md
      - sweeps.md
      - command-line.md
      - running.md
      - clusters.md
  - api.md
  - Internals:
      - architecture.md
      - extending.md
      - storage-format.md
      - performance.md

exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # Web fonts would be fetched from the network.
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
