# An autoscaling Ray cluster on AWS. You need AWS credentials, and an active environment with boto3, this
# package's `cluster` extra and Ray 2.61 or newer. Set ImageId and the Python version below. Then, in this folder:
#
#   make cluster                   # checks this file; writes this package and your library versions to dist/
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
  # py311 is Python 3.11. It must be the Python that you submit with: write py312 for 3.12, and so on.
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
      # An x86-64 Ubuntu image with Docker. Ids differ by region, and Ray's default is Ubuntu 18.04.
      # This prints the id of AWS's current Deep Learning Base image:
      #   aws ssm get-parameter --region us-west-2 --query Parameter.Value --output text \
      #     --name /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      ImageId: &image FILL-IN
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 256, VolumeType: gp3, Encrypted: true}
  spot_worker:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      InstanceType: c6i.4xlarge
      ImageId: *image
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk

file_mounts:
  ~/wheels: ./dist
cluster_synced_files: []

# Add your models' libraries to the first command, like lightgbm. constraints.txt holds every library to the
# version that you have, Ray included, so a node that joins next week gets the same.
# The second replaces an earlier build of the same version when `ray up` is repeated.
setup_commands:
  - cd ~/wheels && pip install -c constraints.txt -r requirements.txt
  - cd ~/wheels && pip install --force-reinstall --no-deps -r requirements.txt
head_setup_commands:
  - cd ~/wheels && pip install -c constraints.txt boto3

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
