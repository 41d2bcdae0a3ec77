odec_library(model USES odec_symbolic odec_syntax PRIVATE odec_stdlib odec_tables)
