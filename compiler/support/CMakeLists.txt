odec_library(support USES fmt::fmt-header-only)
