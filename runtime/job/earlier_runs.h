// The runs of an earlier result as part of a batch. Each function throws UserError.
#pragma once

#include "runtime/job/batch_builder.h"

namespace odec {

// The factors of an earlier result stay on the parameters that this job gives no value to. They are numbered
// before its own, and before its samples and fixed values are added.
std::vector<Varied> inherited_factors(BatchBuilder& builder, const Result& earlier);

// These come after all that the job gives itself.
void continue_from(BatchBuilder& builder, const InputFiles::Earlier& earlier,
                   std::span<const Varied> factors);
void branch_from(BatchBuilder& builder, const InputFiles::Earlier& earlier, std::span<const Varied> factors);

}  // namespace odec
