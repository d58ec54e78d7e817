# Compiles the files in examples/ into the program, so that `waltide demo` runs them wherever it is installed.
set(EXAMPLE_ENTRIES "")
foreach(name shop.sql replica.yaml services.yaml alerts.yaml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS examples/${name})
  file(READ examples/${name} content)
  string(APPEND EXAMPLE_ENTRIES "{\"${name}\", R\"example(${content})example\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/examples.inc CONTENT "@EXAMPLE_ENTRIES@" @ONLY)
