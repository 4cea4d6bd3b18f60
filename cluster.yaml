# An autoscaling Ray cluster on AWS. From the root of this checkout, with AWS credentials and boto3 installed:
#
#   make wheel                     # this package, for the nodes
#   ray up cluster.yaml            # makes ~/.ray/auth_token if there is none, and gives it to the nodes
#   ray dashboard cluster.yaml     # an SSH tunnel to the head: keep it open
#   orchestrator submit sweep.yaml --address http://127.0.0.1:8265 --out results
#   ray down cluster.yaml
cluster_name: tuning-orchestrator
auth_mode: token

max_workers: 8
upscaling_speed: 2.0
idle_timeout_minutes: 5

# Ray's default security group admits SSH, and traffic between the nodes. Nothing else is opened.
provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py311-cpu
  container_name: ray
  run_options:
    - --ulimit nofile=65536:65536

head_node_type: head
available_node_types:
  # The head keeps the searchers and the results, so it is on demand, and offers no CPUs to trials.
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 256, VolumeType: gp3, Encrypted: true}
  spot_worker:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      InstanceType: c6i.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk

file_mounts:
  ~/wheels: ./dist
cluster_synced_files: []

# Add your models' libraries to the first command, in the versions that you have, like lightgbm==4.6.0.
# The second replaces an earlier build of the same version when `ray up` is repeated.
setup_commands:
  - pip install "$(ls ~/wheels/tuning_orchestrator-*.whl)[cluster]" scikit-learn==1.9.1
  - pip install --force-reinstall --no-deps ~/wheels/tuning_orchestrator-*.whl
head_setup_commands:
  - pip install boto3

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
