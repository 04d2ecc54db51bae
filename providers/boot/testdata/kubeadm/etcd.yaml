# A pod in the layout that kubeadm writes, cut short, with a patch's container and a data folder on another disk.
apiVersion: v1
kind: Pod
metadata:
  name: etcd
spec:
  containers:
  - command:
    - etcd
    - --data-dir=/var/lib/etcd
    - --initial-advertise-peer-urls=https://127.0.0.1:2380
    - --initial-cluster=shop-ctlplane-0=https://127.0.0.1:2380
    - --name=shop-ctlplane-0
    image: registry.example.com:5000/etcd:3.6.5-0
    livenessProbe:
      httpGet:
        path: /livez
    name: etcd
    volumeMounts:
    - mountPath: /var/lib/etcd
      name: etcd-data
    - mountPath: /etc/kubernetes/pki/etcd
      name: etcd-certs
  - image: registry.example.com:5000/exporter:1
    name: exporter
  volumes:
  - hostPath:
      path: /etc/kubernetes/pki/etcd
      type: DirectoryOrCreate
    name: etcd-certs
  - hostPath:
      path: /mnt/fast
      type: DirectoryOrCreate
    name: etcd-data
