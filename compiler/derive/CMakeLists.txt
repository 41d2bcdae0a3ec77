odec_library(derive USES odec_model)
