def model(dbt, session):
    from tarelift.runners.dbt.inputs import read_inputs

    settings = dbt.ref("tarelift__stg_settings")
    invocation = dbt.ref("tarelift__invocation")
    experiments = dbt.ref("tarelift__stg_experiments")
    placebos = dbt.ref("tarelift__stg_placebos")
    units = dbt.ref("tarelift__stg_units")
    panel = dbt.ref("tarelift__stg_panel")
    return read_inputs(
        session, invocation, settings, experiments=experiments, placebos=placebos, units=units, panel=panel
    )
