- CloneSet shop/web:
    pods: 3
    requests:
      main: {cpu: 250m}
- DaemonSet shop/agent:
    requests:
      main: {cpu: 250m}
