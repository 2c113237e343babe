apiVersion: template.openshift.io/v1
kind: Template
metadata: {name: web, namespace: shop}
objects:
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}
