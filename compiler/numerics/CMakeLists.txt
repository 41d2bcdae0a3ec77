odec_library(numerics USES odec_kernel)
file(GLOB parts CONFIGURE_DEPENDS linear/*.cpp)
target_sources(odec_numerics PRIVATE ${parts})
