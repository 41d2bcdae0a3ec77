odec_library(execution USES odec_job odec_device PRIVATE odec_batch_code)
