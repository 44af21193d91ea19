# Reads unbuilt.txt and then mpi.h, and writes UNBUILT(chapter, name, refusal, owner, parameters) for each
# function of the table. The owner says whose error handler hears of a call.
FNR == NR && /^\[/ { chapter = substr($0, 2, length($0) - 2) }
FNR == NR && /^MPI_/ {
    for (i = 1; i <= NF; i++) {
        patterns[++count] = $i
        chapters[count] = chapter
    }
}
FNR != NR && /^int MPI_/ { prototypes[++functions] = substr($0, 5, length($0) - 5) }

END {
    for (i = 1; i <= count; i++) {
        pattern = patterns[i]
        sub(/\*$/, "[a-z_]*", pattern)
        for (j = 1; j <= functions; j++) {
            if (!match(prototypes[j], "^" pattern "(_c)?\\("))
                continue
            name = substr(prototypes[j], 5, RLENGTH - 5)
            parameters = substr(prototypes[j], RLENGTH)
            route = parameters ~ /MPI_Comm comm/ ? "refuse, ON_COMM(comm)" : "refuse, ON_SELF"
            printf "UNBUILT(\"%s\", %s, %s, %s)\n", chapters[i], name, route, parameters
        }
    }
}
