graph tree
