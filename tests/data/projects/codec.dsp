# Microsoft Developer Studio Project File - Name="codec" - Package Owner=<4>
# Begin Project
!IF  "$(CFG)" == "codec - Win32 Release"
# ADD CPP /nologo /MD /W3 /O2 /Zd /D "NDEBUG" /c
# ADD BASE LINK32 kernel32.lib /nologo /dll /opt:noref
# ADD LINK32 kernel32.lib /nologo /dll /map /debug /opt:ref /mapinfo:lines
!ELSEIF  "$(CFG)" == "codec - Win32 Profile"
# ADD CPP /nologo /MD /W3 /O2 /Zi /c
# ADD LINK32 kernel32.lib /nologo /dll /debug /opt:ref
# SUBTRACT LINK32 /opt:ref
!ELSEIF  "$(CFG)" == "codec - Win32 Debug"
# ADD CPP /nologo /MDd /W3 /Od /ZI /D "_DEBUG" /c
# ADD LINK32 kernel32.lib /nologo /dll /debug
!ENDIF
# Begin Target
# End Target
# End Project
