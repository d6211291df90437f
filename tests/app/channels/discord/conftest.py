import pytest

from hotlap_app.channels.discord import commands
from tests.app.channels.discord.support import bot_settings
from tests.discord_stand_in import Discord


@pytest.fixture
def discord():
    with Discord() as discord:
        discord.commands = {command["name"]: command for command in commands.described()}
        yield discord
    assert not discord.faults


@pytest.fixture
def site(discord, start_site):
    site = start_site(**bot_settings(discord))
    discord.site_url = site.url
    return site
