# What `cmake --install` and the Debian package hold.
include(GNUInstallDirs)

set(share ${PROJECT_BINARY_DIR}/share)
add_custom_command(TARGET waltide POST_BUILD VERBATIM
                   COMMAND ${CMAKE_COMMAND} -E make_directory ${share}
                   COMMAND waltide man > ${share}/waltide.1
                   COMMAND waltide completions bash > ${share}/waltide
                   COMMAND waltide completions zsh > ${share}/_waltide
                   COMMAND waltide completions fish > ${share}/waltide.fish)

install(TARGETS waltide)
install(FILES ${share}/waltide.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${share}/waltide DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${share}/_waltide DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
install(FILES ${share}/waltide.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES packaging/waltide.service DESTINATION lib/systemd/system)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Waltide project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Change data capture for PostgreSQL")
set(CPACK_PACKAGE_DESCRIPTION "Captures each change in a PostgreSQL database, keeps it in a log that Kafka clients
can read, and delivers it to databases, webhooks, Slack and email.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, tzdata")
# Only `waltide demo` needs a server on this machine.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS postgresql-client)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS postgresql)
include(CPack)
