- ScaledJob shop/mail:
    pods: 6
    requests:
      main: {cpu: 250m}
