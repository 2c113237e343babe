global:
  tolerations: []
api:
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{key: api, operator: Exists}]
web:
  affinity: {}
  podAntiAffinity: soft
# Named nowhere but in the templates: web.nodeSelector, nodeAffinity.
indirect:
  image: app
texts:
  tolerations: ""
groups:
  - {name: a, size: 1, nodeSelector: {}, tolerations: []}
fragile:
  nodeSelector: {}
