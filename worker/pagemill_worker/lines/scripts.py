def with_other_scripts(page, transcripts, languages):
    return transcripts
