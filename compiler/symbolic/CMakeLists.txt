odec_library(symbolic USES odec_support)
