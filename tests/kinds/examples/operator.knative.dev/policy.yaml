pool: dedicated=platform
