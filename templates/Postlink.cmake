# postlink(<target> [REBASE] [LOCKED] [STRICT] [DEBUG] [STORE <dir>] [RELEASE <label>])
#
# Runs postlink after <target> is linked, and adds the compiler and linker options that it needs.
# Call it in the CMakeLists.txt that defines the target, before any command that signs it.
#
# The Debug configuration is only checked, unless DEBUG is given. postlink.toml, the base file and
# the default store lie in the top source folder. POSTLINK_EXECUTABLE names the program.

include_guard(GLOBAL)

function(postlink target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "REBASE;LOCKED;STRICT;DEBUG" "STORE;RELEASE" "")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "postlink(${target}): unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  get_target_property(type ${target} TYPE)
  if(NOT type MATCHES "^(EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY)$")
    message(FATAL_ERROR "postlink(${target}): a ${type} is not linked; call it on the DLL or EXE that uses it")
  endif()
  find_program(POSTLINK_EXECUTABLE postlink NO_CMAKE_FIND_ROOT_PATH REQUIRED)

  set(optimised "$<NOT:$<CONFIG:Debug>>")
  set(without_lines "$<AND:$<COMPILE_LANGUAGE:C,CXX>,$<NOT:$<CONFIG:Debug,RelWithDebInfo>>>")
  if(MSVC)
    target_compile_options(${target} PRIVATE "$<${without_lines}:/Z7>")
    target_link_options(${target} PRIVATE /MAP /MAPINFO:EXPORTS "$<${optimised}:/DEBUG;/OPT:REF;/INCREMENTAL:NO>")
    # /DEBUG switches off the folding that these configurations have without it.
    target_link_options(${target} PRIVATE "$<$<CONFIG:Release,MinSizeRel>:/OPT:ICF>")
  else()
    target_compile_options(${target} PRIVATE "$<${without_lines}:-g>")
    if(CMAKE_C_SIMULATE_ID STREQUAL "MSVC" OR CMAKE_CXX_SIMULATE_ID STREQUAL "MSVC")
      target_link_options(${target} PRIVATE -g LINKER:/MAP,/MAPINFO:EXPORTS "$<${optimised}:LINKER:/OPT:REF>")
    endif()
  endif()

  set(settings "")
  foreach(switch REBASE LOCKED STRICT)
    if(arg_${switch})
      list(APPEND settings "POSTLINK_${switch}=true")
    endif()
  endforeach()
  foreach(value STORE RELEASE)
    if(DEFINED arg_${value})
      string(REPLACE ";" "$<SEMICOLON>" text "${arg_${value}}")
      list(APPEND settings "POSTLINK_${value}=${text}")
    endif()
  endforeach()

  add_custom_command(TARGET ${target} POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E env ${settings}
            "${POSTLINK_EXECUTABLE}" "$<IF:$<OR:${optimised},$<BOOL:${arg_DEBUG}>>,run,check>"
            --format msbuild "$<TARGET_FILE:${target}>"
    WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}"
    VERBATIM)
endfunction()
