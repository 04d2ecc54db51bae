# A pod network without a controller: a node's pods are 10.244.N.0/24, where N ends
# the node's address, and each node answers ARP for its own pods.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: lab-network, namespace: kube-system}
spec:
  selector: {matchLabels: {app: lab-network}}
  template:
    metadata: {labels: {app: lab-network}}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d}}]
      containers:
      - name: network
        image: lab.invalid/busybox:1
        securityContext: {privileged: true}
        volumeMounts: [{name: cni, mountPath: /cni}]
        env: [{name: IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
        command:
        - sh
        - -ec
        - |
          link=`ip -o -4 address | grep " $IP/" | awk '{print $2}'`
          echo 1 >/proc/sys/net/ipv4/conf/$link/proxy_arp
          echo 0 >/proc/sys/net/ipv4/neigh/$link/proxy_delay
          ip route replace 10.244.0.0/16 dev $link
          ip route replace 10.96.0.0/12 dev $link
          cat >/cni/new <<JSON
          {"cniVersion": "1.0.0", "name": "lab", "plugins": [{
            "type": "bridge", "isDefaultGateway": true, "hairpinMode": true,
            "ipam": {"type": "host-local", "subnet": "10.244.${IP##*.}.0/24"}}]}
          JSON
          mv /cni/new /cni/10-lab.conflist
          exec sleep inf
