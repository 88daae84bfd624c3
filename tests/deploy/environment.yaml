channels: [conda-forge]
dependencies:
  - actionlint=1.7
  - docker-compose=5
  - etcd=3.4
  - kubernetes-client=1.34
  - kubernetes-helm=4.2
  - kubernetes-server=1.34
