observed smoking, cancer, s
latent cancer
smokng -> cancer
param b = 1, b = 2, c = smoking
b -> cancer
show smoking as "cancer"
show cancr at (0, 1)
