// What the headings of users' tables mean.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace odec {

// "ka (1/h)" and "ka [1/h]" become "ka". An index or the `(0)` of an initial value is no unit, and stays.
std::string_view without_unit(std::string_view heading);

// The one of `names` that a heading stands for, or nothing. It may differ in case, if only one name then
// fits, and may end in a unit. `time` stands for `t`.
std::string name_for_heading(std::string_view heading, std::span<const std::string> names);

// How strongly a heading suggests a column of times, as "Time (h)", "t_min" and "days" do; 0 for not at all.
int time_likeness(std::string_view heading);

}  // namespace odec
