// The runs that tables make: the rows of --table, or else the ids or run numbers of doses, inputs and data.
// Each function throws UserError.
#pragma once

#include "runtime/job/batch_builder.h"

namespace odec {

void add_table(BatchBuilder& builder, InputFiles& files);

// Without a table or an earlier result to name the subjects, the ids of inputs and doses make its axis.
void add_subjects(BatchBuilder& builder, const ForcingFiles& forcing);

// Each subject starts with the values of its first records. `ids` are the batch's.
void add_covariates(BatchBuilder& builder, const Records& records, std::span<const std::string> ids);

// If nothing else makes a batch, the `run` columns of inputs and doses do.
void add_forcing(BatchBuilder& builder, ForcingFiles forcing);

}  // namespace odec
