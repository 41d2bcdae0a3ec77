odec_library(abi USES odec_support PRIVATE nlohmann_json::nlohmann_json)
