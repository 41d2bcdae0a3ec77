odec_library(integrate USES odec_derive odec_numerics odec_abi PRIVATE odec_stdlib nlohmann_json::nlohmann_json)
file(GLOB parts CONFIGURE_DEPENDS control/*.cpp delays/*.cpp events/*.cpp observers/*.cpp reverse/*.cpp steady/*.cpp steppers/*.cpp)
target_sources(odec_integrate PRIVATE ${parts})
