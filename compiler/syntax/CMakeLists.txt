odec_library(syntax USES odec_support PRIVATE odec_grammar)
