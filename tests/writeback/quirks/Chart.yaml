apiVersion: v2
name: quirks
version: 1.0.0
dependencies:
  - {name: cache, version: 1.0.0, alias: sessions}
