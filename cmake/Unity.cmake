# A unity build: the source files of a folder are compiled together, in units of up to a dozen, which takes a third of
# the time. So a name in an unnamed namespace must be unique in its folder.
#
# CMake's own UNITY_BUILD includes files by their absolute paths, which would keep two checkouts from sharing a ccache.
option(WALTIDE_UNITY "Compile the files of a folder together" ON)

# Replaces the source files in the list named `variable` by their units. The global property unit_of_<path from the
# root> names the unit of each.
function(waltide_unite variable)
  if(NOT WALTIDE_UNITY)
    return()
  endif()
  set(folders "")
  foreach(source IN LISTS ${variable})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    cmake_path(GET source PARENT_PATH folder)
    list(APPEND folders ${folder})
    list(APPEND files_in_${folder} ${source})
  endforeach()
  list(REMOVE_DUPLICATES folders)

  set(units "")
  foreach(folder IN LISTS folders)
    list(LENGTH files_in_${folder} count)
    math(EXPR unit_count "(${count} + 11) / 12")
    foreach(number RANGE 1 ${unit_count})
      math(EXPR first "(${number} - 1) * ${count} / ${unit_count}")
      math(EXPR size "${number} * ${count} / ${unit_count} - ${first}")
      list(SUBLIST files_in_${folder} ${first} ${size} files)
      set(unit ${PROJECT_BINARY_DIR}/unity/${folder}/${number}.cpp)
      set(text "")
      foreach(source IN LISTS files)
        string(APPEND text "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
        set_property(GLOBAL PROPERTY unit_of_${source} ${unit})
      endforeach()
      file(CONFIGURE OUTPUT ${unit} CONTENT "@text@" @ONLY)
      list(APPEND units ${unit})
    endforeach()
  endforeach()
  set(${variable} ${units} PARENT_SCOPE)
endfunction()

# g++ takes every included file for a header, whose classes must not use an unnamed namespace's types.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
