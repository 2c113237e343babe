image: cache
