#pragma once

#include "compiler/model/assemble.h"

namespace odec::model {

// Gives `event` the captures and draws of `written`, and returns the scope in which its assignments see them.
Scope add_event_locals(Event& event, const syntax::Event& written, const Scope& scope, Expander& expander);

}  // namespace odec::model
