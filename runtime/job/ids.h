// Which ids name one subject.
#pragma once

#include <span>

#include "runtime/tables/table.h"

namespace odec {

inline constexpr std::int64_t unmatched_id = -1;

// For each of `ids`, the place of the label that is the same text, or else of one that is the same number and
// no other id's text. So 7 and 7.0 are the same unless both occur in one list.
std::vector<std::int64_t> match_ids(std::span<const std::string> ids, std::span<const std::string> labels);
std::vector<bool> matched_labels(std::span<const std::int64_t> places, std::size_t labels);

std::int64_t first_row_with(const TableColumn& column, std::int64_t number);

// Throws UserError for an id that is empty or not UTF-8, and for a spreadsheet's row of totals.
void check_ids(const Table& table, const TableColumn& ids);

// The end of a message on an id that is none of `ids`: which it may be, or nothing.
std::string hint_for_id(const std::string& id, std::span<const std::string> ids);

struct IdColumn {
  const Table* table;
  const TableColumn* ids;
};
// The subjects of tables that no list of them comes with, in the order of their first rows. Throws UserError
// for two that may be one subject, spelt in two ways.
std::vector<std::string> collect_ids(std::span<const IdColumn> columns);

}  // namespace odec
