# The Linux half of relay.c. Arguments: a port, a program and the program's own arguments.
caller=/dev/tcp/127.0.0.1/$1
exec 3<>"$caller" 4<>"$caller" 5<>"$caller" 6<>"$caller"
shift
# A shell's output and errors go to one pipe, and must stay in order.
if [[ $1 == bash ]]; then exec 5>&4; fi

# Sets `text` to its argument, with a Windows path spelled as Linux spells it.
translate() {
    text=$1
    if [[ $text =~ ^(--[a-z-]+=|\")?([CZ]:)([\\/].*)$ ]]; then
        text=${BASH_REMATCH[1]}$WINEPREFIX/dosdevices/${BASH_REMATCH[2],}${BASH_REMATCH[3]//\\//}
    fi
}

command=()
for argument; do
    translate "$argument"
    command+=("$text")
done
for name in "${!GIT_@}"; do
    translate "${!name}"
    export "$name=${text/#nul//dev/null}"
done
# Linux's bash cannot start a Windows program, whether a command or the demo's script names it.
if [[ $THERMOS_COMMAND == "sh test.sh" ]]; then THERMOS_COMMAND=$(<test.sh); fi
if [[ $THERMOS_COMMAND =~ Z:[^\ ]*python\.exe ]]; then
    THERMOS_COMMAND=${THERMOS_COMMAND//"$BASH_REMATCH"/python3}
fi

# Wine starts this script in a group of its own, which ends when the caller does.
{ read -r -u 6; kill -KILL 0; } 2>&- 3>&- 4>&- 5>&- &
"${command[@]}" <&3 >&4 2>&5 3>&- 4>&- 5>&- 6>&-
echo $? >&6
