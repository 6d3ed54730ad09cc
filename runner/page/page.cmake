# Embeds the pages' style and script, with the digests by which a page's policy allows those two alone.
kernlaw_embed(kernlaw_runner page_file page/page.css page/page.js)
file(READ ${CMAKE_CURRENT_LIST_DIR}/page.css page_style)
file(READ ${CMAKE_CURRENT_LIST_DIR}/page.js page_script)
string(SHA256 page_style "${page_style}")
string(SHA256 page_script "${page_script}")
set_property(SOURCE markup.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  KERNLAW_STYLE_SHA256="${page_style}" KERNLAW_SCRIPT_SHA256="${page_script}")
