def model(dbt, session):
    from tarelift.runners.dbt.refit import fit_rows

    invocation = dbt.ref("tarelift__invocation")
    settings = dbt.ref("tarelift__stg_settings")
    rows = dbt.ref("tarelift__int_matched")
    dbt.ref("tarelift__int_tally")
    return fit_rows(session, dbt.this, invocation, settings, rows)
