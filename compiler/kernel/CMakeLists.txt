odec_library(kernel USES odec_symbolic)
