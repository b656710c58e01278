latent genes; selection s
genes -> smoking -> cancer -> s
query P(cancer | do(smokng))
query P(cancer | genes)
query P(cancer, cancer)
query P(cancer | do(s))
query P(cancer | do(cancer))
query P(cancer | smoking, do(smoking))
query P(cancer | do(smoking = 1, smoking = 0))
query cancer
