#pragma once

#include "compiler/derive/switches.h"

namespace odec::derive {

enum class GradientMode { automatic, forward, reverse };

// Lists hold names, or arrays' names, as users typed them.
struct Choices {
  std::optional<std::vector<std::string>> vary;  // absent for all parameters and initial values
  std::vector<std::string> dosed;
  std::vector<std::string> sensitivity;
  std::vector<std::string> scaled;  // each gets a settable factor, as often as it is listed
  std::string gradient;             // the only output to differentiate, if not empty
  GradientMode gradient_mode = GradientMode::automatic;
  bool is_warmup = false;   // the whole problem is one, so that the model's warm-up values hold throughout
  bool holds_time = false;  // at the start
  bool is_continuable = false;  // the sensitivities can start from those of an earlier result
  bool slides = false;          // along switches; see sliding.h
  bool has_input_table = true;
  Kinks kinks = Kinks::free;
  double epsilon = 0;  // of the precision
  Records records = Records::none;
  std::vector<std::string> covariates;  // parameters that change from one dosing record to the next
  std::vector<std::string> per_row;     // parameters that each row of the observations gives
};

// Throws UserError for a name that the model lacks, and for equations that do not determine a solution.
Problem derive_problem(const model::Model& model, const Choices& choices);

}  // namespace odec::derive
