odec_library(platform USES odec_support PRIVATE ${CMAKE_DL_LIBS})
