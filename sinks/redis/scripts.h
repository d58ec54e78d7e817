#pragma once

#include <string_view>

/// The Lua scripts through which the sink changes anything. They are sent whole each time, so that it does not matter
/// what the server has in its cache of scripts.
///
/// A script is not rolled back if it fails, so each finds out all that could fail before its first write. The server
/// checks its memory only at that one.
///
/// The *names hash* of a place has an entry for each name that the sink has used there: the serial number of the copy
/// that did so last, and then one of these.
///
/// | Rest | The key                                                                                  |
/// |------|------------------------------------------------------------------------------------------|
/// | =ROW | is the sink's, and is for that row. ROW is empty if only one can have the name           |
/// | ~ROW | is the application's, and is to be invalidated for that row                              |
/// | *    | is the application's, and is to be invalidated for several rows                          |
/// | !    | is someone else's, so its row was rejected                                               |
///
/// The serial number is 0 for a key that has been taken over from another place, and is not written yet.
///
/// The field with the empty name has the last serial number. A field of a zero byte and a name has rows that wait for
/// that name, after a serial number and a !.
namespace sinks::redis::scripts {

/// KEYS: the state. ARGV: a new token, and the format. Gives the state's fields, and claims it unless it is newer.
std::string_view claim();

// The others are *fenced*. KEYS start with the state, and ARGV with the claim's token and the state's revision. They
// fail with UNCLAIMED unless both are the stored ones, and raise the revision last. So after one that has failed, none
// that was sent behind it does anything.

/// Further KEYS must exist. Further ARGV are commands, each after the number of its words.
std::string_view commit();
/// Removes some of the names whose serial number is too low, with their keys. KEYS[2] is the names hash. A key
/// stays if one of the further KEYS, which are names hashes too, has it as the sink's. Further ARGV: a cursor, and the
/// lowest serial number that stays. Gives the next cursor.
std::string_view sweep();

// These write rows. KEYS[2] is the names hash, and the names follow. Further ARGV: the state's field for the copy's
// highest version, that version, the copy's serial number, a limit or 0, whether to replace others' keys, a letter for
// each row, and then the arguments of each row. They give the place and the Refusal of each row that they reject.

inline constexpr char kPut = 'p';
inline constexpr char kInsert = 'i';  ///< A put of a row that is likely to have no key yet.
inline constexpr char kRemove = 'r';
inline constexpr char kReplay = 'a';  ///< A put that the copy has had. It is only rejected again, if it was.
enum Refusal { kForeign = 1, kCrowded = 2 };

/// A row's arguments are its value, and its id if rows can share names. The limit is the expiry in ms.
std::string_view set();
/// A row's one argument is its id.
std::string_view invalidate();
/// The one name is the stream's, and the limit is its length. A row's arguments are op, key, row and position.
/// A copy's first call records the stream as the sink's, or fails with TAKEN if it is someone else's.
std::string_view append();

/// ARGV: pairs of a command and a key. Gives the places of those that are denied, or nil if it cannot tell.
std::string_view denied();

}  // namespace sinks::redis::scripts
