# Bundles the dashboard and the page of report.html, for the programs to embed.
set(TORCHDOG_WEB_BUNDLE "" CACHE PATH "Another build's web/dist, to use in place of Node and npm")
if(TORCHDOG_WEB_BUNDLE)
  set(TORCHDOG_WEB ${TORCHDOG_WEB_BUNDLE} PARENT_SCOPE)
  add_custom_target(torchdog_web)
  return()
endif()
find_program(NODE node REQUIRED)

set(TORCHDOG_WEB ${CMAKE_CURRENT_BINARY_DIR}/dist)
set(TORCHDOG_WEB ${TORCHDOG_WEB} PARENT_SCOPE)
set(bundle app.css app.js icon.svg index.html report.html)
list(TRANSFORM bundle PREPEND ${TORCHDOG_WEB}/)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
list(FILTER sources EXCLUDE REGEX "\\.d\\.ts$")

add_custom_command(
  OUTPUT ${bundle}
  COMMAND bash tools/install
  COMMAND ${NODE} tools/build.js ${TORCHDOG_WEB}
  DEPENDS ${sources} package-lock.json tools/build.js tools/bundle.js tsconfig.json
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Bundling the web pages"
  VERBATIM)
add_custom_target(torchdog_web DEPENDS ${bundle})
