# Compiles the console and the OpenAPI file into the program. They make up one generated source file that includes next
# to nothing, so a change to them takes a moment to build. With cmake -P, this script writes that file.
if(CMAKE_SCRIPT_MODE_FILE)
  set(entries "")
  foreach(name IN LISTS FILES)
    file(READ ${name} content)
    string(APPEND entries "{\"${name}\", R\"embedded(${content})embedded\"},\n")
  endforeach()
  file(WRITE ${OUTPUT} "#include \"app/api/embedded.h\"\nconst app::EmbeddedFile app::kEmbeddedFiles[] = {\n${entries}{}};\n")
  return()
endif()

file(GLOB_RECURSE console_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     console/*.html console/*.css console/*.js console/*.svg)
list(APPEND console_files docs/reference/openapi.yaml)
set(embedded ${PROJECT_BINARY_DIR}/generated/embedded.cpp)
add_custom_command(OUTPUT ${embedded}
                   COMMAND ${CMAKE_COMMAND} "-DFILES=${console_files}" -DOUTPUT=${embedded} -P ${CMAKE_CURRENT_LIST_FILE}
                   DEPENDS ${console_files} ${CMAKE_CURRENT_LIST_FILE}
                   WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
add_library(console STATIC ${embedded})
target_include_directories(console PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(app PRIVATE console)
