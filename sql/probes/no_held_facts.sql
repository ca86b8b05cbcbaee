FROM probe_facts WHERE false
