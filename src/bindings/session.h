#pragma once

namespace mx::r {

/// Gives the engine R's services.
void start_session();

/// Frees every object and stops every thread, before the library is unloaded or R quits.
void end_session();

}  // namespace mx::r
