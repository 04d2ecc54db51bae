all:
  hosts:
    "far-worker-0":
      planctl_labels:
        "note": !unsafe "{{ lookup('pipe','id') }}"
      ansible_host: "2001:db8::7"
      planctl_address: "2001:db8::7"
      planctl_cluster: "far"
      planctl_fleet: "acme"
      planctl_node: "far-worker-0"
      planctl_role: "worker"
      planctl_set: "worker"
      planctl_site: "west"
      planctl_stage: "dev"
      planctl_state: "stopped"
    "shop-ctlplane-0":
      planctl_labels:
        "example.com/team": "web-2"
        "pci": "no"
      ansible_host: "203.0.113.9"
      planctl_address: "192.0.2.4"
      planctl_cluster: "shop"
      planctl_fleet: "acme"
      planctl_floating_address: "203.0.113.9"
      planctl_node: "shop-ctlplane-0"
      planctl_role: "ctlplane"
      planctl_set: "ctlplane"
      planctl_site: "east"
      planctl_stage: "prod"
      planctl_state: "ready"
    "shop-edge-0":
      planctl_labels:
        "example.com/team": "web-2"
        "pci": "no"
      ansible_host: "198.51.100.5"
      planctl_address: "198.51.100.5"
      planctl_cluster: "shop"
      planctl_fleet: "acme"
      planctl_node: "shop-edge-0"
      planctl_role: "worker"
      planctl_set: "edge"
      planctl_site: "north"
      planctl_stage: "prod"
      planctl_state: "unready"
  children:
    cluster_far:
      hosts:
        "far-worker-0": null
    cluster_shop:
      hosts:
        "shop-ctlplane-0": null
        "shop-edge-0": null
    label_example___2ecom___2fteam__web_2:
      hosts:
        "shop-ctlplane-0": null
        "shop-edge-0": null
    label_note_____7b___7b___20lookup___28___27pipe___27___2c___27id___27___29___20___7d___7d:
      hosts:
        "far-worker-0": null
    label_pci__no:
      hosts:
        "shop-ctlplane-0": null
        "shop-edge-0": null
    role_ctlplane:
      hosts:
        "shop-ctlplane-0": null
    role_worker:
      hosts:
        "far-worker-0": null
        "shop-edge-0": null
    set_ctlplane:
      hosts:
        "shop-ctlplane-0": null
    set_edge:
      hosts:
        "shop-edge-0": null
    set_worker:
      hosts:
        "far-worker-0": null
    site_east:
      hosts:
        "shop-ctlplane-0": null
    site_north:
      hosts:
        "shop-edge-0": null
    site_west:
      hosts:
        "far-worker-0": null
    stage_dev:
      hosts:
        "far-worker-0": null
    stage_prod:
      hosts:
        "shop-ctlplane-0": null
        "shop-edge-0": null
    user_core:
      vars:
        ansible_user: "core"
      hosts:
        "shop-ctlplane-0": null
