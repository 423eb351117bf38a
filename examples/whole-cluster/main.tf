# Empties a cluster when it is destroyed. Terraform destroys in reverse order, so this runs while all that it depends
# on is still up. A teardown that does not end clean or forced stops the destroy.

variable "cluster" {
  description = "The cluster's name in the kubeconfig, and that of its context."
  type        = string
}

resource "terraform_data" "empty_cluster" {
  input = var.cluster

  # Name the cluster, its node groups, its add-ons, their IAM roles and the network's NAT here.
  depends_on = []

  provisioner "local-exec" {
    when        = destroy
    command     = "teardown delete --context \"$CLUSTER\" --whole-cluster \"$CLUSTER\" --local --yes --timeout 1h"
    environment = { CLUSTER = self.input }
  }
}
