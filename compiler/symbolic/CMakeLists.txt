find_package(unordered_dense 4 REQUIRED CONFIG)
odec_library(symbolic USES odec_support unordered_dense::unordered_dense)
