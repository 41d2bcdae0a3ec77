odec_library(numerics USES odec_kernel)
