latent genes

genes -> smoking, cancer
smoking -> tar -> cancer

show smoking as "x"
show tar as "m"
show cancer as "y"
show genes as "u"

query effect: P(cancer | do(smoking))
