terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack" }
  }
}

variable "name" { type = string }
variable "nodes" { type = number }
variable "image" { type = string }
variable "flavor" { type = string }
variable "cidr" { type = string }
variable "user_data" { type = string }

# Looked up once, and not by each server.
data "openstack_images_image_v2" "all" { name = var.image }
data "openstack_compute_flavor_v2" "all" { name = var.flavor }

resource "openstack_networking_network_v2" "all" { name = var.name }
resource "openstack_networking_secgroup_v2" "all" { name = var.name }

resource "openstack_networking_subnet_v2" "all" {
  name       = var.name
  network_id = openstack_networking_network_v2.all.id
  cidr       = var.cidr
}

resource "openstack_networking_port_v2" "each" {
  count              = var.nodes
  name               = "${var.name}-${count.index}"
  network_id         = openstack_networking_subnet_v2.all.network_id
  security_group_ids = [openstack_networking_secgroup_v2.all.id]
}

resource "openstack_compute_instance_v2" "each" {
  count     = var.nodes
  name      = "${var.name}-${count.index}"
  image_id  = data.openstack_images_image_v2.all.id
  flavor_id = data.openstack_compute_flavor_v2.all.id
  user_data = var.user_data
  network { port = openstack_networking_port_v2.each[count.index].id }
}
