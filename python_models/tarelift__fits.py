def model(dbt, session):
    from tarelift.nightly.fit import fit_rows

    settings = dbt.ref("tarelift__stg_settings")
    rows = dbt.ref("tarelift__int_matched")
    dbt.ref("tarelift__int_tally")
    return fit_rows(settings, rows)
