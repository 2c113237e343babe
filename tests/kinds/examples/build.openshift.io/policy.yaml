nodeSelector: {dedicated: builds} # It takes no tolerations.
